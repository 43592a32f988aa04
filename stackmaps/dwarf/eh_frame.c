/* Parses .eh_frame and .eh_frame_hdr, as the Linux Standard Base specifies them under "Exception
 * Frames". */
#include "stackmaps/dwarf/eh_frame.h"

#include "base/compiler.h"
#include "base/search.h"

#include <string.h>

/* A pointer's encoding has three parts: a form, whether it is signed, and what it is relative
 * to. */
enum {
    FORM_WORD,
    FORM_LEB,
    FORM_2,
    FORM_4,
    FORM_8,
    FORM_MASK = 0x07,
    SIGNED = 0x08,
    RELATIVE_MASK = 0xf0,
    RELATIVE_TO_ITSELF = 0x10,
    RELATIVE_TO_HEADER = 0x30,
};

/* A CIE may be parsed again for each of its FDEs, so its size must be bounded to keep the time
 * linear. Compilers write about 30 bytes. */
enum { MAX_CIE_SIZE = 512 };

static inline uint64_t take_fixed(rw_bytes *in, size_t size, bool is_signed)
{
    uint64_t value = rw_take_unsigned(in, size);
    return is_signed ? rw_sign_extend(value, 8 * size) : value;
}

RW_ALWAYS_INLINE uint64_t take_encoded(rw_bytes *in, uint64_t encoding)
{
    const uint64_t form = encoding & FORM_MASK;
    if (form == FORM_4)
        return take_fixed(in, 4, encoding & SIGNED);
    if (form == FORM_WORD || form == FORM_8)
        return rw_take_unsigned(in, 8);
    if (form == FORM_2)
        return take_fixed(in, 2, encoding & SIGNED);
    return form == FORM_LEB ? rw_take_leb(in, encoding & SIGNED) : rw_take(in, UINT64_MAX).left;
}

/* Takes a CIE or an FDE, and returns the bytes after its length. */
static inline rw_bytes take_entry(rw_bytes *in)
{
    uint64_t length = rw_take_unsigned(in, 4);
    return rw_take(in, length == UINT32_MAX ? rw_take_unsigned(in, 8) : length);
}

/* Finds the pointer encoding, which is the data of the letter 'R'. The data of the letters before
 * 'R' must be parsed to be skipped. */
static bool read_augmentation(const uint8_t *letters, rw_bytes data, uint64_t *encoding)
{
    for (; *letters && *letters != 'R'; letters++) {
        if (*letters == 'P')
            take_encoded(&data, rw_take_unsigned(&data, 1));
        else if (*letters == 'L')
            rw_take(&data, 1);
        else if (!strchr("SBG", *letters))
            return false;
    }
    if (*letters)
        *encoding = rw_take_unsigned(&data, 1);
    uint64_t relative = *encoding & RELATIVE_MASK;
    return !data.overrun && (relative == 0 || relative == RELATIVE_TO_ITSELF);
}

/* Fills in the CIE's part of `fde`, and says how the rest of the FDE is encoded. */
static bool read_cie(rw_bytes in, rw_fde *fde, uint64_t *encoding, bool *is_augmented)
{
    if (in.left > MAX_CIE_SIZE || rw_take_unsigned(&in, 4) != 0)
        return false;
    uint64_t version = rw_take_unsigned(&in, 1);
    const uint8_t *letters = in.at;
    while (rw_take_unsigned(&in, 1) != 0)
        continue;
    fde->code_factor = rw_take_leb(&in, false);
    fde->data_factor = rw_take_leb(&in, true);
    fde->return_column = version == 1 ? rw_take_unsigned(&in, 1) : rw_take_leb(&in, false);
    if (in.overrun || (version != 1 && version != 3))
        return false;
    *is_augmented = letters[0] == 'z';
    bool is_known =
        *is_augmented
            ? read_augmentation(letters + 1, rw_take(&in, rw_take_leb(&in, false)), encoding)
            : letters[0] == '\0';
    fde->uses_key_b = strchr((const char *)letters, 'B') != NULL;
    fde->is_signal_frame = strchr((const char *)letters, 'S') != NULL;
    fde->initial = in;
    return is_known && !in.overrun;
}

/* Makes the CIE at `offset`, which may be any number, the reader's. */
static bool go_to_cie(rw_fde_reader *reader, uint64_t offset)
{
    rw_bytes from_cie = reader->section.bytes;
    rw_take(&from_cie, offset);
    const uint8_t *cie = from_cie.at;
    reader->encoding = FORM_WORD;
    bool is_read =
        read_cie(take_entry(&from_cie), &reader->fde, &reader->encoding, &reader->is_augmented);
    reader->fde.cie = is_read ? cie : NULL;
    return is_read;
}

/* `in` begins after the FDE's CIE pointer, whose value is `distance`: the number of bytes from that
 * field back to the CIE. */
RW_ALWAYS_INLINE bool read_fde(rw_fde_reader *reader, rw_bytes in, uint64_t distance)
{
    const rw_eh_frame *section = &reader->section;
    rw_fde *fde = &reader->fde;
    uint64_t offset = (uint64_t)(in.at - section->bytes.at), cie = offset - 4 - distance;
    if ((!fde->cie || (uint64_t)(fde->cie - section->bytes.at) != cie) && !go_to_cie(reader, cie))
        return false;
    fde->start = take_encoded(&in, reader->encoding);
    if (reader->encoding & RELATIVE_TO_ITSELF)
        fde->start += section->address + offset;
    fde->size = take_encoded(&in, reader->encoding);
    if (reader->is_augmented)
        rw_take(&in, rw_take_leb(&in, false));
    fde->instructions = in;
    return !in.overrun && fde->size <= UINT64_MAX - fde->start;
}

/* Reads the entry at `offset`, which may be any number. Returns whether it is an FDE. */
static bool read_fde_at(rw_fde_reader *reader, uint64_t offset)
{
    rw_bytes from = reader->section.bytes;
    rw_take(&from, offset);
    rw_bytes in = take_entry(&from);
    uint64_t distance = rw_take_unsigned(&in, 4);
    return distance && read_fde(reader, in, distance);
}

const rw_fde *rw_read_fde(rw_fde_reader *reader, rw_fde_place place)
{
    read_fde_at(reader, place.offset);
    return &reader->fde;
}

static rw_status fail_memory(rw_error *error)
{
    return rw_fail(error, RW_ERR_MEMORY, "out of memory to read .eh_frame");
}

rw_status rw_eh_frame_parse(const rw_allocator *allocator, const rw_eh_frame *section,
                            rw_vector *places, rw_error *error)
{
    enum { SMALL_FDE = 20 }; /* bytes; few sections have more entries than this size would allow */
    if (!rw_vector_reserve(places, allocator, section->bytes.left / SMALL_FDE,
                           sizeof(rw_fde_place)))
        return fail_memory(error);
    rw_fde_reader reader = {.section = *section};
    rw_status status = RW_OK;
    for (rw_bytes in = section->bytes; in.left;) {
        size_t offset = section->bytes.left - in.left;
        rw_bytes entry = take_entry(&in);
        if (entry.left == 0 && !entry.overrun)
            break;
        uint64_t distance = rw_take_unsigned(&entry, 4);
        bool is_read = !entry.overrun && (!distance || read_fde(&reader, entry, distance));
        if (!is_read && status == RW_OK)
            status = rw_fail(error, RW_ERR_CORRUPT,
                             "the entry at byte %zu of .eh_frame, or its CIE, is truncated, "
                             "corrupt or of an unknown kind",
                             offset);
        rw_fde_place place = {reader.fde.start, offset};
        if (is_read && distance && reader.fde.size &&
            !rw_vector_append(places, allocator, &place, 1, sizeof place))
            return fail_memory(error);
    }
    return status;
}

static rw_bytes bytes_from(rw_bytes object, uintptr_t address)
{
    rw_take(&object, address - (uintptr_t)object.at);
    return object;
}

/* The table in .eh_frame_hdr has two items for each function: its address and that of its FDE. Both
 * are stored relative to the header. */
static uintptr_t table_item(const uint8_t *header, rw_bytes table, uint64_t index)
{
    rw_take(&table, 4 * index);
    return (uintptr_t)header + take_encoded(&table, SIGNED | FORM_4);
}

bool rw_eh_frame_read(rw_bytes object, uintptr_t entry, uintptr_t address, rw_fde *fde)
{
    rw_fde_reader reader = {.section = {object, (uintptr_t)object.at}};
    bool is_read = read_fde_at(&reader, entry - (uintptr_t)object.at);
    *fde = reader.fde;
    return is_read && address - fde->start < fde->size;
}

bool rw_eh_frame_look_up(rw_bytes object, const uint8_t *header, uintptr_t address,
                         uintptr_t *entry)
{
    rw_bytes in = bytes_from(object, (uintptr_t)header);
    uint64_t version = rw_take_unsigned(&in, 1), section_encoding = rw_take_unsigned(&in, 1);
    uint64_t count_encoding = rw_take_unsigned(&in, 1), table_encoding = rw_take_unsigned(&in, 1);
    if (version != 1 || table_encoding != (RELATIVE_TO_HEADER | SIGNED | FORM_4))
        return false;
    take_encoded(&in, section_encoding);
    uint64_t count = take_encoded(&in, count_encoding);
    if (count == 0)
        return false;
    /* The last function that starts at or before `address`, or else the first. */
    uint64_t found = RW_COUNT_BEFORE(count - 1, i, table_item(header, in, 2 * (i + 1)) <= address);
    *entry = table_item(header, in, 2 * found + 1);
    return true;
}

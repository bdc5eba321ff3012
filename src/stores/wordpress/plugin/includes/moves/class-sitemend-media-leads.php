<?php
/**
 * Finds a missing file in the media library.
 *
 * @package sitemend
 */

/**
 * The evidence for a batch of addresses. File names have no index, so they are searched once for them all.
 */
final class Sitemend_Media_Leads {
	const MAX_ROWS = 1000;

	/**
	 * The ids of the attachments, by the name that their file was uploaded with.
	 *
	 * @var array<string, int[]>
	 */
	private array $by_name = array();

	/**
	 * Searches the database.
	 *
	 * @param Sitemend_Address[] $addresses The dead addresses.
	 * @param Sitemend_Slugs     $slugs     The lookups.
	 */
	public function __construct( array $addresses, Sitemend_Slugs $slugs ) {
		global $wpdb;

		$patterns = array();
		foreach ( $addresses as $address ) {
			$stem = self::stem( $address->name() );
			array_push( $patterns, "*$stem.*", "*$stem-scaled.*" );
		}
		if ( ! $patterns ) {
			return;
		}
		$sql = "SELECT post_id, meta_value FROM $wpdb->postmeta WHERE meta_key = '_wp_attached_file' AND " . Sitemend_Slugs::like_any( 'meta_value', $patterns );
		// The shortest names are those that match whole.
		foreach ( $slugs->rows( "$sql ORDER BY LENGTH(meta_value), post_id LIMIT " . self::MAX_ROWS ) as $row ) {
			$this->by_name[ self::uploaded_name( $row->meta_value ) ][] = (int) $row->post_id;
		}
	}

	/**
	 * Lists the leads for one of the addresses.
	 *
	 * @param Sitemend_Address   $dead  The address.
	 * @param Sitemend_Content[] $named What the ids of its links name.
	 * @return Sitemend_Lead[]
	 */
	public function leads( Sitemend_Address $dead, array $named ): array {
		$named = array_filter( $named, array( self::class, 'is_readable_file' ) );
		$leads = array();
		foreach ( $named as $attachment ) {
			$file = (string) get_post_meta( $attachment->item->ID, '_wp_attached_file', true );
			$url  = self::url_for( $dead, $attachment->item );
			// An id may have come along from another site, so the name must fit too. Images are often converted.
			if ( 0 === strcasecmp( self::stem( $file ), self::stem( $dead->name() ) ) && self::kind( $file ) === self::kind( $dead->name() ) ) {
				$leads[] = new Sitemend_Lead( $url, Sitemend_Lead::PROOF, 'the media library has a file with its id and its name there' );
			} elseif ( self::kind( $file ) === self::kind( $dead->name() ) ) {
				$leads[] = new Sitemend_Lead( $url, Sitemend_Lead::POSSIBLE, 'the media library has a file with its id there, though the name differs and an id may come from another site' );
			}
		}
		if ( count( $named ) > 1 ) {
			Sitemend_Lead::doubt( $leads, 'the links to this address have different ids' );
		}
		$namesakes = array_slice( $this->by_name[ self::uploaded_name( $dead->name() ) ] ?? array(), 0, Sitemend_Slugs::MAX_NAMESAKES );
		$urls      = array();
		foreach ( array_filter( Sitemend_Slugs::load( $namesakes ), array( self::class, 'is_readable_file' ) ) as $attachment ) {
			$urls[] = self::url_for( $dead, $attachment->item );
		}
		// A file that is uploaded again may be a new edition, or another picture from the same camera.
		$urls = array_filter( $urls, static fn( string $url ): bool => ( new Sitemend_Address( $url ) )->path_key() !== $dead->path_key() || ! Sitemend_Address::is_on_host( $url ) );
		return array_merge( $leads, Sitemend_Lead::offer( $urls, 'it is the only file of that name in the media library', 'it is one of the files of that name in the media library' ) );
	}

	/**
	 * Whether something is a media file that the user may know of.
	 *
	 * @param Sitemend_Content $content The post or the term.
	 */
	private static function is_readable_file( Sitemend_Content $content ): bool {
		return 'attachment' === $content->type() && 'inherit' === $content->item->post_status && current_user_can( 'read_post', $content->item->ID );
	}

	/**
	 * Returns the address of an attachment's file, in the size that the dead address names if it has that size.
	 *
	 * @param Sitemend_Address $dead       The address.
	 * @param WP_Post          $attachment The attachment.
	 */
	private static function url_for( Sitemend_Address $dead, WP_Post $attachment ): string {
		$url = (string) wp_get_attachment_url( $attachment->ID );
		if ( preg_match( '/-\d+x\d+\.(?=\w+$)/', $dead->name(), $size ) ) {
			foreach ( array_column( wp_get_attachment_metadata( $attachment->ID )['sizes'] ?? array(), 'file' ) as $file ) {
				if ( false !== strpos( $file, $size[0] ) && file_exists( dirname( get_attached_file( $attachment->ID ) ) . "/$file" ) ) {
					return dirname( $url ) . "/$file";
				}
			}
		}
		return $url;
	}

	/**
	 * Returns a file's name without its ending, and without what WordPress adds to a copy of an image.
	 *
	 * @param string $file The file's path.
	 */
	private static function stem( string $file ): string {
		return preg_replace( '~^.*/|(-\d+x\d+|-scaled|-rotated|-e\d{13})*\.\w+$~', '', $file );
	}

	/**
	 * Returns the name that a file was uploaded with, in lower case.
	 *
	 * @param string $file The file's path.
	 */
	private static function uploaded_name( string $file ): string {
		return strtolower( self::stem( $file ) . strrchr( $file, '.' ) );
	}

	/**
	 * Returns `image` for any image, and the media type of any other file.
	 *
	 * @param string $file The file's path.
	 */
	private static function kind( string $file ): string {
		return preg_replace( '~^image/.*~', 'image', (string) wp_check_filetype( $file, wp_get_mime_types() )['type'] );
	}
}
